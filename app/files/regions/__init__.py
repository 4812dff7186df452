"""Named face regions in XMP: reading the MWG and Microsoft forms, and writing MWG."""
