#!/bin/sh
# Installs the last commit as a user would, into a new environment outside the checkout.
#
#   wheel    from a built wheel, with no extra: every file is there, and the demo works
#   git      the same from a git URL
#   lowest   with the lowest version of each dependency that pyproject.toml allows: the tests pass
set -eu
way=${1:?give wheel, git or lowest}
shift
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source
"${PYTHON:-python3}" -m venv env
pip() { env/bin/python -m pip --quiet --disable-pip-version-check "$@"; }

case $way in
wheel)
    pip wheel --no-deps --wheel-dir dist ./source
    pip install dist/perftrack-*.whl
    ;;
git)
    pip install "git+file://$scratch/source"
    ;;
lowest)
    sed -n '/^dependencies/,/^dev = /p' source/pyproject.toml |
        grep -o '"[a-z][]a-z0-9[-]*>=[0-9.]*' | sed 's/"//; s/\[.*\]//; s/>=/==/' |
        grep -v '^cuda-\|^cupy-\|^nvidia-cuda' | sort -u >lowest.txt
    cat lowest.txt
    # The linters are not run, and want newer libraries.
    sed -i '/^    "import-linter/d; /^    "pandas-stubs/d' source/pyproject.toml
    pip install --constraint lowest.txt --editable './source[dev,postgres,cluster]'
    cd source
    ../env/bin/pytest -q -n 2 --dist loadgroup "$@"
    exit
    ;;
*)
    echo "give wheel, git or lowest, not $way" >&2
    exit 2
    ;;
esac

installed=$(env/bin/python -c 'import perftrack; print(perftrack.__path__[0])')
diff --recursive --brief --exclude __pycache__ source/perftrack "$installed"
rm -rf source
for extra in cupy psycopg distributed torch; do
    if env/bin/python -c "import $extra" 2>/dev/null; then
        echo "the base install brought $extra along" >&2
        exit 1
    fi
done

names_extra() {
    extra=$1
    shift
    "$scratch/env/bin/perftrack" "$@" 2>&1 | grep -F -- "$extra" ||
        { echo "perftrack $* does not name the extra $extra" >&2 && exit 1; }
}

TMPDIR=$scratch PERFTRACK_CACHE=$scratch/cache env/bin/perftrack demo --suite cpu
cd perftrack-demo-*/
names_extra postgres list --db postgresql://localhost/perftrack
names_extra cluster backfill HEAD~1..HEAD --scheduler tcp://127.0.0.1:8786
echo "the install from $way works"
