"""Public data sets with published limits."""

# US EPA (2009), Unified Guidance, Example 18-1: arsenic in ppb.
ARSENIC = [12.6, 30.8, 52.0, 28.1, 33.3, 44.0, 3.0, 12.8, 58.1, 12.6, 17.6, 25.3]

# Gibbons' alkalinity data, as in Krishnamoorthy, Mathew and Mukherjee (2008), Technometrics 50.
ALKALINITY = [58, 82, 42, 28, 118, 96, 49, 54, 42, 51, 66, 89, 40, 51, 54, 55, 59, 42, 39, 40]
ALKALINITY += [60, 63, 59, 70, 32, 52, 79]
