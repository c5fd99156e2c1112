"""The dialogue: what a message asks for (commands), what the bot does in return (acts), and the policy between."""
