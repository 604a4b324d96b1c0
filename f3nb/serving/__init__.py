"""The scoring server behind `f3nb serve`. Its public face is the command and the HTTP routes."""
