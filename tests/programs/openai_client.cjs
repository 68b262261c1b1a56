// openai_client.cjs BASE_URL CHAT_MODEL EMBEDDER: prints what the official SDK gets, as JSON.
const OpenAI = require("openai");

async function main(baseURL, model, embedder) {
  const client = new OpenAI({ baseURL, apiKey: "unused", maxRetries: 0 });
  const request = { model, messages: [{ role: "user", content: "Hello" }] };
  const pieces = [];
  for await (const chunk of await client.chat.completions.create({ ...request, stream: true }))
    pieces.push(chunk.choices[0].delta.content ?? "");
  const seen = {
    models: (await client.models.list()).data.map(({ id }) => id),
    whole: (await client.chat.completions.create(request)).choices[0].message.content,
    streamed: pieces.join(""),
    gathered: await client.chat.completions.stream(request).finalContent(),
    vector: (await client.embeddings.create({ model: embedder, input: "Hello" })).data[0].embedding,
    refusal: await client.chat.completions.create({ ...request, n: 2 }).catch((e) => e.message),
  };
  console.log(JSON.stringify(seen));
}

main(...process.argv.slice(2));
