"""Tidiers for other libraries' objects. A library's module loads when one of them shows up."""
