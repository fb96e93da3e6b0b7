"""What the readers share: decoded lines, numbers, tables, checked JSON and result builders."""
