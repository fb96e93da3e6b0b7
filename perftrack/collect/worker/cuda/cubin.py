"""Reading machine code out of a cubin, with no CUDA tools at hand."""

import hashlib
import struct
from collections import Counter

import numpy as np

# From Volta on, an instruction is 16 bytes and its low nine bits name the operation, whatever the
# form of its operands. NVIDIA does not document them; these agree with nvdisasm on sm_75 to sm_90.
_CLASSES = {
    "tensor-core": (0x037, 0x03C, 0x03D, 0x03F, 0x07A, 0x1F0, 0x1F1, 0x1F2, 0x1F3),
    "fp32": (0x020, 0x021, 0x023),
    "fp64": (0x028, 0x029, 0x02B),
    "special-function": (0x108,),
    "global-load": (0x181,),
    "global-store": (0x186,),
    "async-copy": (0x1AE, 0x1B4, 0x1B5),
    "shared-load": (0x184, 0x03B),
    "shared-store": (0x188, 0x044),
    "local-load": (0x183,),
    "local-store": (0x187,),
    "barrier": (0x11D,),
}
_CLASS_OF = {opcode: name for name, opcodes in _CLASSES.items() for opcode in opcodes}
_NOP = 0x118


def machine_code(cubin: bytes) -> dict[str, bytes]:
    """Each kernel's code, by its symbol. Anything but a 64-bit ELF image has none."""
    if cubin[:5] != b"\x7fELF\x02":
        return {}
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    entry, count, names_index = struct.unpack_from("<HHH", cubin, 0x3A)
    sections = [struct.unpack_from("<I20xQQ", cubin, table + i * entry) for i in range(count)]
    names = sections[names_index][1]
    found = {}
    for name_at, offset, size in sections:
        name = cubin[names + name_at : cubin.index(0, names + name_at)].decode(errors="replace")
        if name.startswith(".text."):
            found[name.removeprefix(".text.")] = cubin[offset : offset + size]
    return found


def digest(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()[:16]


def instruction_mix(code: bytes) -> dict[str, int]:
    """Static counts by class, with the total. Every class is there, so that a loss reads `→ 0`."""
    opcodes = Counter((np.frombuffer(code, "<u2")[::8] & 0x1FF).tolist())
    mix = dict.fromkeys(_CLASSES, 0)
    for opcode, count in opcodes.items():
        if opcode in _CLASS_OF:
            mix[_CLASS_OF[opcode]] += count
    return {"total": opcodes.total() - opcodes[_NOP], **mix}
