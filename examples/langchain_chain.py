"""The bot as a step of a LangChain chain, and its search as a retriever.

Run it with: python langchain_chain.py
"""

from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableConfig

from bot import SupportBot

with SupportBot() as bot:
    chain = bot.as_runnable() | StrOutputParser()
    config: RunnableConfig = {"configurable": {"user": "ken", "session": "s1"}}
    print(chain.invoke("What does the Basic plan cost?", config))
    for piece in chain.stream("And Plus?", config):
        print(piece, end="")
    print()

    for document in bot.as_retriever(k=2).invoke("What is the lost bike fee?"):
        print(document.metadata["path"])
