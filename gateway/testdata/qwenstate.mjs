// Has Qwen Code's own bundled code write the state of a channel called "eng".
// Arguments: the folder of its package, and the channel's workspace.
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';

const [packageDir, cwd] = process.argv.slice(2);

// The chunks' names are hashes, which change with each release.
async function chunkWith(definition) {
  const dir = path.join(packageDir, 'chunks');
  const name = fs.readdirSync(dir).find((n) => n.endsWith('.js') && fs.readFileSync(path.join(dir, n), 'utf8').includes(definition));
  return import(pathToFileURL(path.join(dir, name)));
}
const base = await chunkWith('var ChannelLoopStore = class');
const memory = await chunkWith('async function addChannelMemoryEntries');
const channels = path.join(base.getGlobalQwenDir(), 'channels');
const group = { channelName: 'eng', senderId: 'alice', chatId: 'cidA+/b==', isGroup: true };
const direct = { channelName: 'eng', senderId: 'bob', chatId: 'cidBob', isGroup: false };

const loops = new base.ChannelLoopStore({ filePath: path.join(channels, 'cron.json') });
const loop = (target, cron, prompt, recurring) =>
  loops.create({ channelName: 'eng', target, cwd, cron, prompt, recurring, createdBy: 'Alice' });
await loop(group, '0 9 * * 1-5', '总结昨天的提交', true);
await loop(direct, '30 8 1 * 7', 'Remind me of the rent', false);
await loops.disable((await loop(group, '*/15 * * * *', 'Check the build', true)).id);

await memory.addChannelMemoryEntries(group, ['We ship on Fridays.', '值班表在 wiki 上。'], 'alice');
await memory.addChannelMemoryEntries(direct, ['Bob prefers Go.'], 'bob');

const pairings = new base.PairingStore('eng', cwd);
const codeOf = (request) => request.code ?? request;
pairings.approve(codeOf(pairings.createRequest('alice', 'Alice')));
pairings.approve(codeOf(pairings.createGroupRequest(group.chatId, 'Release crew', 'alice', 'Alice')));

const bridge = new base.AcpBridge({ cliEntryPath: path.join(packageDir, 'cli.js'), cwd });
await bridge.start();
const router = new base.SessionRouter(bridge, cwd, 'thread', path.join(channels, 'sessions.json'));
const session = await router.resolve('eng', group.senderId, group.chatId, undefined, cwd, true);
await bridge.prompt(session, 'The password of the day is rhubarb.');
await bridge.stop();
