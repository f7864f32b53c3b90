"""The checker of certificates. It imports nothing from the engine, and never integrates.

`schema` and `syntax` read the JSON and its formulas as data. `table` and `vectors` hold the trusted
integrals and identities, `algebra` decides signs and equalities, and `check` is the driver.
"""
