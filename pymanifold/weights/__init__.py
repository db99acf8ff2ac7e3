"""The weights W of a set of neighbourhoods, stored or matrix-free."""
