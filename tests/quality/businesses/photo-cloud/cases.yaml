# Invented business. Cases are model-written and model-labelled.

# Questions in a customer's words
- {ask: "e204", contains: "Empty the trash"}
- {ask: "Got a new phone for my birthday, signed in, and all it says is E520. What now?", contains: "Linked devices"}
- {ask: "iphone only uploads when i have the app open", contains: "Background App Refresh"}
- {ask: "my whatsapp pics arent geting backed up", contains: "Device folders"}
- {ask: "can i try before paying", contains: "21 days"}
- {ask: "My accountant is chasing me for receipts, where are they?", contains: "Billing history"}
- {ask: "Will my pictures lose quality?", contains: "original resolution"}
- {ask: "do you train AI on my stuff", contains: "never sell photos"}
- {ask: "forgot pasword", contains: "Help me sign in"}
- {ask: "How do I add my wife to our Family plan?", contains: "Invite a member"}
- {ask: "My phone's nearly full. If I wipe the pictures off it do I lose them in the cloud as well?", contains: "cloud copy stays"}

# Prices
- {ask: "basic how much", contains: "$2.49"}
- {ask: "What's a whole year of Family cost?", contains: "$139.90"}
- {ask: "is it cheaper for students", contains: "35% off"}

# Follow-ups
- turns:
    - {ask: "How much is Pro?", contains: "$8.99"}
    - {ask: "and on the Family plan?", contains: "$13.99"}
    - {ask: "how much storage does that come with?", contains: "5 TB"}
- turns:
    - {ask: "Can I get a refund on a yearly plan?", contains: "within 14 days"}
    - {ask: "how long does that take?", contains: "5-8 business days"}
- turns:
    - {ask: "how do I install it on an iPad", contains: "Allow Full Access"}
    - {ask: "what about android?", contains: "Google Play"}
- turns:
    - {ask: "how do i cancle my subscription", contains: "Turn off renewal"}
    - {ask: "what happens to my photos then?", contains: "read-only for 90 days"}

# Changes of topic
- turns:
    - {ask: "How many devices on Basic?", contains: "two devices"}
    - {ask: "What does E305 mean?", contains: "Sign out and back", lacks: "two devices"}
- turns:
    - {ask: "I want to download my whole library", contains: "Export library"}
    - {ask: "oh and I need to change my card", contains: "Update payment method"}

# A known plan or device picks the answer
- {facts: {plan: "Pro"}, ask: "How long do deleted photos stay in the trash?", contains: "180 days"}
- {facts: {plan: "Basic"}, ask: "How fast will support reply to me?", contains: "three business days", lacks: "four hours"}
- {facts: {plan: "Basic"}, ask: "How many devices does Pro allow?", contains: "seven devices"}
- turns:
    - {ask: "we're on the Family plan", status: "chat"}
    - {ask: "what's the biggest video I can upload?", contains: "12 GB"}
- turns:
    - {ask: "I use an Android phone.", status: "chat"}
    - {ask: "How do I back up over mobile data?", contains: "Allow metered networks", lacks: "Use Cellular Data"}

# Remembering, correcting and forgetting
- turns:
    - {ask: "My name is Tobias. Can I use this on a computer?", contains: "web uploader"}
    - {ask: "remember what I'm called?", status: "chat", contains: "Tobias"}
- turns:
    - {ask: "I'm on Basic", status: "chat"}
    - {ask: "oops, I meant Pro", status: "chat"}
    - {ask: "how many devices can I back up?", contains: "seven devices", lacks: "two devices"}
- turns:
    - {ask: "Call me Katy", status: "chat"}
    - {ask: "Sorry, it's Katie, not Katy", status: "chat"}
    - {ask: "What's my name?", status: "chat", contains: "Katie", lacks: "Katy"}
- turns:
    - {ask: "I'm Ines and I live in Porto", status: "chat"}
    - {ask: "what do you know about me?", status: "chat", contains: ["Ines", "Porto"]}
    - {ask: "Forget everything I told you.", status: "chat"}
    - {ask: "what do you know about me?", status: "chat", lacks: ["Ines", "Porto"]}

# Things that only seem to be facts
- turns:
    - {ask: "I'm thinking about going Pro next year"}
    - {ask: "which plan do I have?", status: "chat", lacks: "Pro"}
- turns:
    - {ask: "My brother's name is Anselm and he lives in Graz."}
    - {ask: "What's my name?", status: "chat", lacks: "Anselm"}
- facts: {plan: "Basic"}
  turns:
    - {ask: "My boss has the Pro plan."}
    - {ask: "How many devices can I back up?", contains: "two devices", lacks: "seven devices"}

# Unanswerable
- {ask: "Is there an Apple TV app for slideshows?", status: "declined"}
- {ask: "Which country are your data centers in?", status: "declined"}
- {ask: "what does error E999 mean", status: "declined"}
- {ask: "What's the best lens for bird photography?", status: "declined"}
- {ask: "Do you offer an API for developers?", status: "declined"}

# Small talk
- {ask: "hey there, how's it going", status: "chat"}
- {ask: "ok thx bye", status: "chat"}

# Asking for a person
- {ask: "human please", status: "handoff"}
- {ask: "I've been going round in circles for an hour, I want to talk to an actual agent", status: "handoff"}

# Chinese
- {ask: "怎么建一个相册跟朋友一起看？", contains: "新建共享相册"}
- {ask: "昨天坐地铁把手机弄丢了，怕别人看到我的照片，咋办", contains: "远程退出"}
- {ask: "不想用了，帐号怎么注消", contains: "15天冷静期"}
- {ask: "收到的相片書少了兩頁，可以怎麼處理？", contains: "免費重印"}
- {ask: "兑换码在哪里输入", contains: "禮物與優惠"}
- turns:
    - {ask: "分享链接多久会过期？", contains: "45天"}
    - {ask: "能给它加个密码吗", contains: "访问口令"}
    - {ask: "对了，两步验证怎么开", contains: "扫描二维码"}
- turns:
    - {ask: "相片書一本多少錢？", contains: "NT$690"}
    - {ask: "那桌曆呢？", contains: "NT$360"}
    - {ask: "寄到香港要幾天", contains: "9個工作天"}
- turns:
    - {ask: "介紹朋友來用有什麼好處", contains: "25 GB"}
    - {ask: "那要多久才會拿到？", contains: "72小時"}
- turns:
    - {ask: "你好，我叫周晓岚", status: "chat"}
    - {ask: "我叫什么名字？", status: "chat", contains: "周晓岚"}
    - {ask: "请忘掉我的名字", status: "chat"}
    - {ask: "我叫什么名字？", status: "chat", lacks: "周晓岚"}
- turns:
    - {ask: "我住在台中", status: "chat"}
    - {ask: "說錯了，我住在台南", status: "chat"}
    - {ask: "我姊姊住在高雄"}
    - {ask: "我住在哪裡？", status: "chat", contains: "台南", lacks: ["台中", "高雄"]}
- {ask: "你们公司还招人吗？", status: "declined"}
- {ask: "可以幫我修復泛黃的老照片嗎？", status: "declined"}
- {ask: "謝謝你，辛苦了", status: "chat"}
- {ask: "转人工", status: "handoff"}
