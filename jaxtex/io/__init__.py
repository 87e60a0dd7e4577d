"""Reading and writing image, label and table files."""
