/** The histories of a task's runs, oldest first. */
export async function runsOf(temporal, taskId) {
  const runs = [];
  let { runId } = await temporal.workflow.getHandle(taskId).describe();
  while (runId) {
    const handle = temporal.workflow.getHandle(taskId, runId);
    const [{ events }, { historySize }] = await Promise.all([handle.fetchHistory(), handle.describe()]);
    runs.unshift({ runId, events, bytes: historySize });
    runId = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  }
  return runs;
}
