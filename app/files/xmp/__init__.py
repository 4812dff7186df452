"""XMP packets, sidecar file names, and the write of one file."""
