"""From a config to a checked `Study`. Nothing here simulates or writes."""
