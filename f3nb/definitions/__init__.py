"""Features that are defined in files, as in a git repository. docs/how-to/git.md is the manual."""
