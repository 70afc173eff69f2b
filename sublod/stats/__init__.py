"""Statistics on arrays. Nothing here knows of files, requests or Redis."""
