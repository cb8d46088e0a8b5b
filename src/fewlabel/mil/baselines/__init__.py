"""The aggregators that the field compares against, each written from its paper for packed bags of any classes."""
