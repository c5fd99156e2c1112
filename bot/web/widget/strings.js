// Everything the widget says. `askPerson` is sent as the customer's message.
const STRINGS = {
  en: {
    title: "Support", bot: "Automated assistant", open: "Open support chat", close: "Close chat",
    welcome: "Hi! I'm a bot that answers from our help pages. What can I help with?",
    placeholder: "Ask a question", send: "Send", you: "You said:", said: "The bot said:", thinking: "The bot is typing",
    log: "Conversation", person: "Talk to a person", askPerson: "I want to talk to a person",
    up: "Helpful", down: "Not helpful", thanks: "Thanks for telling us.",
    page: "page", visit: "Open the page", lesson: "From our support team", tool: "From our records",
    memory: "What I remember about you", back: "Back to the chat", nothing: "I don't remember anything about you.",
    byHost: "From your account", erase: "Erase", eraseAll: "Erase everything",
    eraseNote: "This also erases your conversations and requests for a person.", confirm: "Yes, erase everything",
    retry: "Try again", failed: "That didn't go through.", tooLong: "That message is too long. Please shorten it.",
    tooFast: "That's a lot at once. Please wait a moment.", signedOut: "Your sign-in has expired. Please reload the page.",
    concepts: {},
  },
  "zh-Hant": {
    title: "客服", bot: "自動客服機器人", open: "開啟客服對話", close: "關閉對話",
    welcome: "您好！我是客服機器人，會根據說明文件回答。有什麼可以幫您的嗎？",
    placeholder: "請輸入問題", send: "傳送", you: "您說：", said: "機器人說：", thinking: "機器人正在輸入",
    log: "對話", person: "轉接專人", askPerson: "請幫我轉接客服人員",
    up: "有幫助", down: "沒有幫助", thanks: "感謝您的回饋。",
    page: "頁", visit: "開啟頁面", lesson: "客服團隊提供", tool: "系統紀錄",
    memory: "我記得的資料", back: "回到對話", nothing: "我沒有保存任何關於您的資料。",
    byHost: "來自您的帳戶", erase: "刪除", eraseAll: "全部刪除",
    eraseNote: "您的對話和轉接專人的工單也會一併刪除。", confirm: "確定全部刪除",
    retry: "再試一次", failed: "沒有傳送成功。", tooLong: "訊息太長了，請縮短一些。",
    tooFast: "操作太頻繁了，請稍候再試。", signedOut: "登入已過期，請重新整理頁面。",
    concepts: {
      name: "名字", email: "電子郵件", phone: "電話", contact: "聯絡方式", language: "語言", location: "所在地", job: "職業",
      employer: "工作單位", plan: "方案", device: "裝置", order: "訂單", preference: "喜好", restriction: "限制",
      activity: "活動", note: "備註",
    },
  },
  "zh-Hans": {
    title: "客服", bot: "自动客服机器人", open: "打开客服对话", close: "关闭对话",
    welcome: "您好！我是客服机器人，会根据帮助文档回答。有什么可以帮您的吗？",
    placeholder: "请输入问题", send: "发送", you: "您说：", said: "机器人说：", thinking: "机器人正在输入",
    log: "对话", person: "转人工", askPerson: "请帮我转接客服人员",
    up: "有帮助", down: "没有帮助", thanks: "感谢您的反馈。",
    page: "页", visit: "打开页面", lesson: "客服团队提供", tool: "系统记录",
    memory: "我记得的信息", back: "返回对话", nothing: "我没有保存任何关于您的信息。",
    byHost: "来自您的账户", erase: "删除", eraseAll: "全部删除",
    eraseNote: "您的对话和转人工的工单也会一并删除。", confirm: "确定全部删除",
    retry: "重试", failed: "没有发送成功。", tooLong: "消息太长了，请缩短一些。",
    tooFast: "操作太频繁了，请稍后再试。", signedOut: "登录已过期，请刷新页面。",
    concepts: {
      name: "名字", email: "邮箱", phone: "电话", contact: "联系方式", language: "语言", location: "所在地", job: "职业",
      employer: "工作单位", plan: "套餐", device: "设备", order: "订单", preference: "喜好", restriction: "限制",
      activity: "活动", note: "备注",
    },
  },
};

function localeOf(tag) {
  if (!/^zh\b/i.test(tag)) return "en";
  return /Hant|(?<!Hans)-(TW|HK|MO)/i.test(tag) ? "zh-Hant" : "zh-Hans";
}
