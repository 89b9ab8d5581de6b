import { type KernelStatus, listActiveKernelFeatures } from "../../../../protocol/http/extension_status.ts";
import { useText } from "../../state/app.ts";

export function KernelNotice({ kernel }: { kernel: KernelStatus }) {
  const labels = useText().kernel;
  const features = listActiveKernelFeatures(kernel);
  const unenforced = kernel.unenforced.map((name) => labels.protections[name] ?? name);
  const sentences = [
    features.length > 0 ? labels.active(features) : labels.inactive,
    features.length > 0 && unenforced.length > 0 && labels.unenforced(unenforced),
    kernel.inactive_reason && labels.reason(kernel.inactive_reason),
  ];
  return (
    <p class={`notice ${kernel.inactive_reason ? "warning" : "info"}`}>
      {sentences.filter(Boolean).join(" ")}
    </p>
  );
}
