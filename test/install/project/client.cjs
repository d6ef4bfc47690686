const { connect } = require('belayer/client');

connect().then(async (client) => {
  const task = await client.start('greeter', { plan: [{ id: 'greeting', tool: 'greet', input: { name: 'Zoë' } }] });
  console.log((await task.wait()).output.greeting);
  await client.close();
});
