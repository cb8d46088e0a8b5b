"""Reading a folder of images, of which each is one case."""
