"""Where documents come from. Each kind of source is a module with a function `scan(Job) -> Changes`."""
