import pg from 'pg';

const connectionString = process.env.DATABASE_URL;
if (!connectionString) throw new Error('Set DATABASE_URL, as in postgres://user:password@localhost/database');

export const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: 10_000 });
