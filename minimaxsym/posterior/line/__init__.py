"""The posterior of a location, a scale or both, from one or many samples on the line."""
