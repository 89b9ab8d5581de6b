export interface UploadOptions {
  signal: AbortSignal;
  onProgress(sentBytes: number): void;
}

/** A POST by `XMLHttpRequest`, because `fetch` reports no upload progress. Rejects if there is no response. */
export function postFile(url: string, headers: Headers, file: File, { signal, onProgress }: UploadOptions) {
  return new Promise<Response>((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", url);
    request.withCredentials = true;
    headers.forEach((value, name) => request.setRequestHeader(name, value));
    request.upload.onprogress = ({ loaded }) => onProgress(loaded);
    request.onload = () => resolve(new Response(request.responseText || null, { status: request.status }));
    request.onerror = request.onabort = reject;
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
