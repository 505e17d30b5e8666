"""The front ends: magics and widgets, the command line and MCP."""
