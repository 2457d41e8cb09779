import { render, type VNode } from 'preact';
import { useAddress } from './address.js';
import { onKey } from './keys.js';
import { ListPage } from './list-page.js';
import { SessionPage } from './session-page.js';
import './base.css';
import './controls.css';
import './text.css';
import './list.css';
import './needs.css';
import './session.css';
import './timeline.css';

function Page(): VNode {
  const sessionId = useAddress();
  return sessionId === undefined ? <ListPage /> : <SessionPage key={sessionId} sessionId={sessionId} />;
}

addEventListener('keydown', onKey);
render(<Page />, document.body.appendChild(document.createElement('div')));
