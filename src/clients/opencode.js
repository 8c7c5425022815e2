// Hands each tool call to `pipelinectl hook`. An exception blocks the call, so a hook that fails blocks it too.
import { execFile } from "node:child_process";

export const Pipeline = async ({ directory }) => {
  const hook = async (event, input, output) => {
    const answer = await new Promise((resolve, reject) => {
      const options = { cwd: directory, timeout: 30000, killSignal: "SIGKILL" };
      const child = execFile("pipelinectl", ["hook"], options, (error, stdout) => {
        if (!error) return resolve(stdout);
        const next = "ask the owner to put pipelinectl on PATH and run `pipelinectl check`";
        reject(new Error(`refused: the guard did not answer: ${error.message}\nnext: ${next}`));
      });
      child.stdin?.on("error", () => {});
      child.stdin?.end(JSON.stringify({ hook_event_name: event, cwd: directory, input, output }));
    });
    return answer.trim() ? JSON.parse(answer) : {};
  };
  const briefings = new Map();

  return {
    "tool.execute.before": async (input, output) => {
      const { decision, reason } = await hook("tool.execute.before", input, output);
      if (decision) throw new Error(reason);
    },
    "tool.execute.after": async (input, output) => {
      const { additionalContext } = await hook("tool.execute.after", input, {}).catch(() => ({}));
      if (additionalContext) output.output += `\n\n${additionalContext}`;
    },
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (!briefings.has(sessionID)) briefings.set(sessionID, hook("session.created", { sessionID }).catch(() => ({})));
      const { additionalContext } = await briefings.get(sessionID);
      if (additionalContext) output.system.push(additionalContext);
    },
  };
};
