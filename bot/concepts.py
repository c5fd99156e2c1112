"""The built-in kinds of fact that a customer can state."""

from bot.settings import Concept

NOTE = "note"
AUDIENCE = "audience"  # Only the host sets it, so it is not among the concepts below.
BUILT_IN = (
    Concept(keyword="name", description="what the customer is called", scope="cross-product"),
    Concept(keyword="email", description="their email address", scope="cross-product"),
    Concept(keyword="phone", description="their phone number", scope="cross-product"),
    Concept(keyword="contact", description="how they want to be reached", scope="cross-product"),
    Concept(keyword="language", description="the language they prefer", scope="cross-product"),
    Concept(keyword="location", description="where they live", scope="cross-product"),
    Concept(keyword="job", description="their occupation", scope="cross-product"),
    Concept(keyword="employer", description="where they work", scope="cross-product"),
    Concept(keyword="plan", description="their plan, tier or level"),
    Concept(keyword="device", description="a product or device they use", multiple=True),
    Concept(keyword="order", description="an order or booking number", multiple=True),
    Concept(keyword="preference", description="something they like", multiple=True),
    Concept(keyword="restriction", description="something they avoid or can't do", multiple=True),
    Concept(keyword="activity", description="something they learn or practise", multiple=True),
    Concept(keyword=NOTE, description="anything else that is lastingly true of them", multiple=True),
)

# These keep the whole statement as their value: "nuts" alone could be a treat or an allergy.
VERBATIM = frozenset({"preference", "restriction", "activity", NOTE})
CONTACTS = frozenset({"email", "phone"})
# These say who the customer is, and nothing of which page answers them.
IDENTITY = frozenset({"name", "email", "phone", "contact"})
