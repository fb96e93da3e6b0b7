"""GitHub Actions and GitLab CI: a job's commits, step summaries and pull request comments."""
