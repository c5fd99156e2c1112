"""The boundary to a chat model: connecting, time-outs, failures and cost. LangChain is imported only where needed."""
