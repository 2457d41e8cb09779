import type { VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import type { Sent, Step, StoredFile } from '../protocol.js';
import { Alert, whole } from './parts.js';
import { useAnswer } from './requests.js';
import { Text, Value } from './text.js';

/** An opened step: its whole input and result, which are fetched only now. */
export function StepDetail({ sessionId, step }: { readonly sessionId: string; readonly step: Step }): VNode {
  const version = step.kind === 'call' ? `${step.inputPosition} ${step.resultPosition}` : '';
  const { data: sections, problem } = useAnswer('step', { sessionId, id: step.id }, version);
  if (!sections) return problem ? <Alert text={problem.message} /> : <p class="working">Reading…</p>;
  return (
    <>
      {sections.map(({ title, value, files }) => (
        <section key={title}>
          <h4>{title}</h4>
          {value !== undefined && <Value value={value} />}
          {files.map((file) => (file.image ? <Picture file={file} request={file.image} /> : <FileName file={file} />))}
        </section>
      ))}
    </>
  );
}

function FileName({ file: { mediaType, bytes } }: { readonly file: StoredFile }): VNode {
  return (
    <p class="hint">
      <Text>{mediaType}</Text>, {whole(bytes)} bytes. Only PNG, JPEG, GIF, WebP and AVIF images are shown.
    </p>
  );
}

function Picture({ file, request }: { readonly file: StoredFile; readonly request: Sent<'image'> }): VNode {
  const { data: image, problem } = useAnswer('image', request);
  const url = useMemo(() => image && URL.createObjectURL(image), [image]);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  return url ? (
    <img src={url} alt={`${file.mediaType}, ${whole(file.bytes)} bytes`} />
  ) : (
    <Alert text={problem?.message} />
  );
}
