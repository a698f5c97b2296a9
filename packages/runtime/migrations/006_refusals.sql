-- Fails its transaction. With a fence checked here and not in the client, COMMIT can follow in the same round trip.
create function oncepost.refuse(cause text, detail text default '') returns void language plpgsql as $$
begin
  raise exception using message = cause, detail = detail;
end $$;
