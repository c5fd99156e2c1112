"""The bot's words in each language, and the patterns that find contacts and secrets in a customer's."""
