"""Turn a message into commands. Nothing here changes anything."""
