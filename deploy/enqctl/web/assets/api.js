// Asking `enqctl web`. The addresses are relative, so that the page works under a proxy's sub-path.
import { replaceSecret, secret } from "./secret.js";

const ANSWER_MS_MAX = 10000;

async function get(address, sentSecret, signal) {
  const response = await fetch(address, {
    headers: { "Enq-Secret": sentSecret },
    signal: AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS_MAX)]),
  }).catch(() => {
    throw new Error("enqctl web does not answer");
  });
  if (response.headers.get("Content-Type") === "application/json") return response.json();
  throw new Error(`enqctl web, or a proxy before it, answers with status ${response.status}`);
}

// Throws an error whose message is for the user.
export async function ask(question, parameters, signal) {
  const sentSecret = secret();
  const answer = await get(`api/${question}?${new URLSearchParams(parameters)}`, sentSecret, signal);
  if (answer.needs_secret) {
    await replaceSecret(sentSecret);
    return ask(question, parameters, signal);
  }
  if (answer.problem) throw new Error(answer.problem);
  return answer;
}
