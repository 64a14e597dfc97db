"""Every use of a private part of Lightning or torch. Each module says which versions it needs."""
