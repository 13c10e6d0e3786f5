"""The work behind `phi pyramid`. None of it is public, and it needs the extra `volumes`."""
