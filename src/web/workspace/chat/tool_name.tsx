import { getToolNamePrefix } from "../../../protocol/registration/types.ts";
import { useUser } from "../state/user.ts";

/** A contribution's `ext_<namespace>_<name>_<hash>`, as its own name and its plugin's title. */
export function useToolLabel(name: string): { short: string; plugin?: string } {
  const matches = useUser().plugins.views.value.flatMap(({ listing: { namespace }, title }) => {
    const prefix = getToolNamePrefix(namespace);
    const short = name.startsWith(prefix) && name.slice(prefix.length, name.lastIndexOf("_"));
    return short ? [{ short, plugin: title }] : [];
  });
  // Two namespaces can shorten to one prefix. The full name is better than the wrong plugin's title.
  return matches.length === 1 ? matches[0]! : { short: name };
}

export function ToolName({ name }: { name: string }) {
  const { short, plugin } = useToolLabel(name);
  return (
    <span class="tool-name" title={name}>
      <code class="clip">{short}</code>
      {plugin && <span class="badge clip">{plugin}</span>}
    </span>
  );
}
