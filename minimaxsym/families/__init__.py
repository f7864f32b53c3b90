"""The specification of a family: a base density, its support, a transform and a group."""
