"""The application: catalog, file handling, use cases, command line and GUI."""
