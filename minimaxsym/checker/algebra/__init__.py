"""Exact signs and identities of elementary formulas, for certificates and for claims."""
