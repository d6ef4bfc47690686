// Loaded into the official servers, which are otherwise run as published.
import { appendFileSync, promises } from 'node:fs';
import { Server } from 'node:net';

// server-everything would listen on every interface. Keep it on loopback, and say which port it got.
const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, '127.0.0.1', () => console.log(`port ${this.address().port}`));
};

// Count server-filesystem's writes, and kill it between a fatal write and the answer.
const { writeFile } = promises;
promises.writeFile = async (path, content, options) => {
  appendFileSync(process.env.WRITES, `${content}\n`);
  await writeFile(path, content, options);
  if (content === 'fatal') process.kill(process.pid, 'SIGKILL');
};
