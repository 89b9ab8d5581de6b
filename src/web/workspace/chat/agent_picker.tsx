import type { AgentListing } from "../../../protocol/http/threads.ts";
import { useText } from "../state/app.ts";
import type { Conversation } from "./conversation.ts";

function Picker(
  { label, value, options, onChoose }: {
    label: string;
    value: string;
    options: string[];
    onChoose(value: string): void;
  },
) {
  return (
    <select
      aria-label={label}
      title={label}
      value={value}
      onChange={(event) => onChoose(event.currentTarget.value)}
    >
      {[...new Set([...options, value])].map((name) => (
        <option key={name} disabled={!options.includes(name)}>{name}</option>
      ))}
    </select>
  );
}

export function AgentPicker(
  { conversation, listing }: { conversation: Conversation; listing: AgentListing },
) {
  const t = useText();
  const { agent, model } = conversation.selection.value;
  const { agents, models, agent_models } = listing;
  const modelKey = model ?? agent_models[agent] ?? models[0];
  if (modelKey === undefined) return <small class="model-name clip">{t.noModelShort}</small>;
  return (
    <>
      {agents.some((name) => name !== agent) && (
        <Picker
          label={t.agent}
          value={agent}
          options={agents}
          onChoose={(agent) => conversation.select({ agent, model: null })}
        />
      )}
      {models.length > 1
        ? (
          <span class="model-name">
            <Picker
              label={t.model}
              value={modelKey}
              options={models}
              onChoose={(model) => conversation.select({ agent, model })}
            />
          </span>
        )
        : <small class="model-name clip">{listing.model ?? modelKey}</small>}
    </>
  );
}
