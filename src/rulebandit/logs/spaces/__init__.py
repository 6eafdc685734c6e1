"""The kinds of action. Each is an `estimation.space.ActionSpace`; the rest of `logs` is shared."""
