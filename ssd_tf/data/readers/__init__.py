"""One module a label format. Each has `NAME`, `find(source)` for its files, and `read(source, files)`."""
