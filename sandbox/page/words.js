"use strict";

// An idea is a label and the message that it sends.
const translations = {
  en: {
    sandbox: "sandbox", group: "Sandbox group", speakAs: "Speak as", addMember: "Add a member…", tryThese: "Try",
    message: "Message @qtag", send: "Send", attach: "Attach", stop: "Stop", working: "Working…", bot: "bot",
    practice: "Practice agent: a script, not a model", qwen: "Qwen Code", offline: "The sandbox has stopped",
    empty: "Everyone in this group shares one agent. Say hello, or try one of the ideas.",
    about: "The real DingTalk adapter, on a local fake of the platform. Nothing is kept.",
    tooLarge: "The sandbox takes files of at most 10 MiB.",
    practiceIdeas: [
      ["Say hello", "hello"], ["Who has spoken?", "who"], ["A streamed answer", "stream"],
      ["A command to approve", "run make deploy"], ["Remember a fact", "remember we ship on Tuesdays"],
      ["Set a reminder", "remind in 10s to stretch"], ["Get a file", "file"],
    ],
    qwenIdeas: [
      ["Say hello", "Hello! Who am I, and what is in the workspace?"], ["A command to approve", "Run date in the shell."],
      ["Remember a fact", "Remember that we ship on Tuesdays."], ["Set a reminder", "Remind us in one minute to stretch."],
      ["Get a file", "Send README.md to this chat."],
    ],
    commandIdeas: [["Audit trail", "/audit"], ["All commands", "/help"]],
  },
  zh: {
    sandbox: "沙盒", group: "沙盒群", speakAs: "发言身份", addMember: "添加成员…", tryThese: "试一试",
    message: "给 @qtag 发消息", send: "发送", attach: "附件", stop: "停止", working: "处理中…", bot: "机器人",
    practice: "练习智能体：只是脚本，不是模型", qwen: "Qwen Code", offline: "沙盒已停止",
    empty: "全群共用一个智能体。打个招呼，或点一个示例试试。",
    about: "真正的钉钉适配器，连接本机上的模拟平台。退出后不保留任何内容。",
    tooLarge: "沙盒只接受 10 MiB 以内的文件。",
    practiceIdeas: [
      ["打个招呼", "你好"], ["谁说过话？", "谁说过话"], ["流式回答", "流式"],
      ["需要审批的命令", "运行 make deploy"], ["记住一件事", "记住我们每周二发版"],
      ["设置提醒", "提醒 10s 起来活动"], ["获取文件", "发文件"],
    ],
    qwenIdeas: [
      ["打个招呼", "你好！我是谁？工作区里有什么？"], ["需要审批的命令", "在 shell 里运行 date。"],
      ["记住一件事", "请记住我们每周二发版。"], ["设置提醒", "一分钟后提醒大家起来活动。"],
      ["获取文件", "把 README.md 发到群里。"],
    ],
    commandIdeas: [["审计记录", "/audit"], ["全部命令", "/help"]],
  },
};

const language = navigator.languages.map((tag) => tag.slice(0, 2).toLowerCase()).find((code) => code in translations) ?? "en";
const words = translations[language];
