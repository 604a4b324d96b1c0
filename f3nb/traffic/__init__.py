"""The log of scored rows, which servers write and audits read. docs/reference/log.md specifies it."""
