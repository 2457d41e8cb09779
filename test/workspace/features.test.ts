import { parseFeatures } from 'loopwright/workspace';
import { describe, expect, test } from 'vitest';

const feature = { id: '1', description: 'Adds', status: 'passing', verified: '2026-03-20' };
const fileWith = (fields) => JSON.stringify([{ ...feature, ...fields }]);

describe('parseFeatures', () => {
  test.for([
    fileWith({}),
    `\uFEFF${fileWith({ id: 1, status: ' PASSING ', note: 'mine' })}\r\n`,
    '[{"ID":"1","Description":"Adds","Status":"Passing","Verified":"2026-03-20"}]',
    ...[
      '2026/3/20',
      '2026年3月20日',
      '2026-03-20T23:30:00-08:00',
      'March 20, 2026',
      '20 Mar 2026',
      '20.03.2026',
      '3/20/2026',
    ].map((verified) => fileWith({ verified })),
  ])('reads %s', (text) => {
    expect(parseFeatures(text)).toEqual([feature]);
  });

  test.for([null, '', undefined])('takes %j for not verified', (verified) => {
    expect(parseFeatures(fileWith({ verified }))[0].verified).toBeNull();
  });

  test.for([
    ['', /is empty/],
    ['[{"id":', /JSON/],
    ['{}', /list of features/],
    ['[null]', /entry 1: expected an object/],
    [fileWith({ status: 'okay' }), /entry 1: "status" must be .*"passing", "failing".* and is "okay"/],
    [fileWith({ status: undefined }), /entry 1: it needs "passes"/],
    [fileWith({ Status: 'failing' }), /both "status" and "Status"/],
    [fileWith({ description: undefined }), /"description" must be text, and is missing/],
    [fileWith({ verified: '01/02/2026' }), /"verified" must be a date/],
    [fileWith({ verified: '20 soon 2026' }), /"verified" must be a date/],
    [fileWith({ verified: '2026-02-30' }), /"verified" must be a date/],
    [JSON.stringify([feature, feature]), /entry 2: the id "1" is used twice/],
  ])('refuses %s', ([text, message]) => {
    expect(() => parseFeatures(text)).toThrow(message);
  });
});
