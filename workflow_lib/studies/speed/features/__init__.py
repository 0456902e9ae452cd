"""The calls that the speed study times, a module an area."""
