"""Pass a conversation to a person: store a ticket first, then deliver it."""
