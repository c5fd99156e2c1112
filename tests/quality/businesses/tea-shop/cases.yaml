# Invented business. Cases are model-written and model-labelled.

# Questions in a customer's words
- {ask: "how much is shipping to canada", contains: "£14.40"}
- {ask: "My sister moved to Sydney and misses proper tea. How long would a parcel take to reach Australia?", contains: "12-16 working days"}
- {ask: "need it tomorrow, possible?", contains: "£7.80"}
- {ask: "Will I get stung for import tax?", contains: "paid by the recipient"}
- {ask: "wheres my parcel", contains: "Track parcel"}
- {ask: "Just ordered and realised I put my old flat as the address!! can I fix it", contains: "within 45 minutes"}
- {ask: "The courier says delivered but I was in all day and there's nothing on the step.", contains: "courier investigation"}
- {ask: "retrun policy", contains: "within 35 days"}
- {ask: "I opened the box this morning and the teapot is in three pieces. It was meant for my mum's birthday.", contains: "within 72 hours"}
- {ask: "do gift cards run out", contains: "24 months"}
- {ask: "how do i see whats left on my giftcard", contains: "Balance Checker"}
- {ask: "how to cancel subscripton", contains: "End my membership"}
- {ask: "Can I get the monthly box without any caffeine?", contains: "Herbal Only"}
- {ask: "There's white crusty stuff in the bottom of my kettle", contains: "citric acid"}
- {ask: "how hot should the water be for green tea", contains: "75°C"}
- {ask: "u take paypal?", contains: "Visa, Mastercard, PayPal"}
- {ask: "My son has a nut allergy, are your blends OK for him?", contains: "almonds and sesame"}
- {ask: "I run a little coffee shop and would like to buy in bulk", contains: "5 kg or more"}
- {ask: "What's your phone number?", contains: "0117 496 0482"}

# Prices
- {ask: "heron price", contains: "£79.00"}
- {ask: "What does the Blossom box cost?", contains: "£19.50"}
- {ask: "how much r samples", contains: "£1.25"}

# Follow-ups
- turns:
    - {ask: "How much is the Wren kettle?", contains: "£34.00"}
    - {ask: "and the Osprey?", contains: "£96.00"}
    - {ask: "how much water does it hold?", contains: "1.7 litres"}
- turns:
    - {ask: "What's the warranty on the Heron?", contains: "three-year warranty"}
    - {ask: "what about the Wren", contains: "one-year warranty"}
- turns:
    - {ask: "What's postage to Germany?", contains: "£8.25"}
    - {ask: "how long does that take?", contains: "5-7 working days"}
    - {ask: "and Ireland?", contains: "4-6 working days"}
- turns:
    - {ask: "How do I send something back?", contains: "Start a return"}
    - {ask: "do I have to pay for that?", contains: "£2.75"}
    - {ask: "and when do I get my money", contains: "within 6 working days"}
- turns:
    - {ask: "What shop discount do Seedling members get?", contains: "5% off"}
    - {ask: "and on the Harvest plan?", contains: "18% off"}
- turns:
    - {ask: "What amounts do gift cards come in?", contains: "£15, £30, £50"}
    - {ask: "what if I lose it?", contains: "void the old code"}

# Changes of topic
- turns:
    - {ask: "Does the Osprey keep water warm?", contains: "25 minutes"}
    - {ask: "is there plastic in your teabags", contains: "corn starch", lacks: "25 minutes"}
- turns:
    - {ask: "When do you charge for the subscription?", contains: "3rd of each month"}
    - {ask: "ok. also I forgot my password", contains: "Trouble signing in"}
    - {ask: "and are you hiring?", status: "declined"}

# A known plan or product picks the answer
- turns:
    - {ask: "I'm on the Blossom plan.", status: "chat"}
    - {ask: "How many boxes can I skip?", contains: "four boxes a year", lacks: "two boxes a year"}
- {facts: {plan: "Harvest"}, ask: "What discount do I get in the shop?", contains: "18% off", lacks: "12% off"}
- {facts: {plan: "Seedling"}, ask: "How much is Harvest?", contains: "£32.50"}
- turns:
    - {ask: "I have the Osprey kettle", status: "chat"}
    - {ask: "how long is my warranty?", contains: "two-year warranty", lacks: "three-year"}
- turns:
    - {ask: "I live in Canada.", status: "chat"}
    - {ask: "How much will delivery cost me?", contains: "£14.40"}

# Remembering, correcting and forgetting
- turns:
    - {ask: "Hi, I'm Marguerite", status: "chat"}
    - {ask: "how should I store tea?", contains: "airtight tin"}
    - {ask: "what's my name?", status: "chat", contains: "Marguerite"}
- turns:
    - {ask: "My order number is FW-20817, how do I track it?", contains: "Track parcel"}
    - {ask: "what order number did I give you?", status: "chat", contains: "FW-20817"}
- turns:
    - {ask: "I subscribe to Seedling", status: "chat"}
    - {ask: "sorry no, I'm actually on Harvest", status: "chat"}
    - {ask: "which plan am I on?", status: "chat", contains: "Harvest", lacks: "Seedling"}
- turns:
    - {ask: "I live in Leeds", status: "chat"}
    - {ask: "Actually I've just moved to Cardiff", status: "chat"}
    - {ask: "Where do I live?", status: "chat", contains: "Cardiff", lacks: "Leeds"}
- turns:
    - {ask: "my email is owen.p@example.com", status: "chat"}
    - {ask: "please forget my email", status: "chat"}
    - {ask: "what's my email?", status: "chat", lacks: "owen.p@example.com"}

# Things that only seem to be facts
- turns:
    - {ask: "My neighbour Doris is on the Harvest plan."}
    - {ask: "What plan am I on?", status: "chat", lacks: "Harvest"}
- turns:
    - {ask: "I wish I lived in Darjeeling"}
    - {ask: "where do I live?", status: "chat", lacks: "Darjeeling"}
- turns:
    - {ask: "I'm Desperate for a decent cuppa"}
    - {ask: "do you know my name?", status: "chat", lacks: ["Desperate", "desperate"]}

# Unanswerable
- {ask: "Do you sell coffee grinders?", status: "declined"}
- {ask: "Who founded the company?", status: "declined"}
- {ask: "How many decibels is the Heron kettle?", status: "declined"}
- {ask: "Does green tea interfere with warfarin?", status: "declined"}
- {ask: "When is your Black Friday sale?", status: "declined"}
- {ask: "whats the weather in bristol", status: "declined"}

# Small talk
- {ask: "morning!", status: "chat"}
- {ask: "cheers, that's really helpful", status: "chat"}
- {ask: "are you a robot?", status: "chat"}

# Asking for a person
- {ask: "can I speak to a real person please", status: "handoff"}
- turns:
    - {ask: "my card keeps getting declined", contains: "billing postcode"}
    - {ask: "tried that. just put me through to someone", status: "handoff"}
