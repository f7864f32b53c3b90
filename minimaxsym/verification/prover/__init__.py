"""A symbolic prover that shares no code with the engine. It is sound, and incomplete."""
