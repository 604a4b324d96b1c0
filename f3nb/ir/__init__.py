"""Nodes, types, the operator table, computation IDs and the config format."""
