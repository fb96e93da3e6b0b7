"""Series in, changes and open regressions out."""
