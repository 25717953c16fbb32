CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
CREATE TABLE public.memtools_heads (
    user_id text NOT NULL COLLATE pg_catalog."C",
    head text
);
CREATE TABLE public.memtools_jobs (
    user_id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    due_at double precision NOT NULL,
    version bigint DEFAULT 1 NOT NULL,
    state text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.memtools_messages (
    user_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    turn bigint NOT NULL,
    turn_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    author text,
    body text NOT NULL,
    revised bigint DEFAULT 0 NOT NULL,
    aside bigint,
    branch bigint,
    id_hash integer,
    utc_offset integer,
    status smallint DEFAULT 0 NOT NULL
);
CREATE TABLE public.memtools_meta (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.memtools_records (
    user_id text NOT NULL COLLATE pg_catalog."C",
    space text NOT NULL COLLATE pg_catalog."C",
    collection text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    rev bigint NOT NULL,
    expires_at double precision,
    terms bytea NOT NULL,
    body text NOT NULL,
    embedding public.vector,
    half_embedding public.halfvec
)
WITH (toast_tuple_target='8160');
CREATE TABLE public.memtools_sessions (
    user_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    epoch text NOT NULL,
    last_seq bigint NOT NULL,
    user_messages bigint NOT NULL,
    edits bigint DEFAULT 0 NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    expires_at double precision,
    summary text,
    ttl double precision,
    details text
);
INSERT INTO public.memtools_heads VALUES ('', '["b1a4346d6963f8bc",3,"d3d0dba6",{},"1.3.1.0","077446eb"]');
INSERT INTO public.memtools_heads VALUES ('<acme>', '["0c6cdbc34f035d74",3,"d3d0dba6",{},"1.3.1.0","2dc48615"]');
INSERT INTO public.memtools_heads VALUES ('ann', '["5e97a8e6dbb05551",49,"d3d0dba6",{"memory":2,"collection":1},"1.3.1.0","19b7ba42"]');
INSERT INTO public.memtools_heads VALUES ('store', '["cc417d6cb281bf42",9,"",{"progress":1,"view":1},"1.3.1.0","8bcba58e"]');
INSERT INTO public.memtools_heads VALUES ('b:ob {記憶}0000', '["7c628c9652bbd586",6,"d3d0dba6",{},"1.3.1.0","d4e0bb2a"]');
INSERT INTO public.memtools_heads VALUES ('<acme>store', '["45a5208bf899efb2",7,"",{"progress":3,"view":1},"1.3.1.0","c2739326"]');
INSERT INTO public.memtools_heads VALUES ('<acme>ann', '["35311da53d2e6d1f",40,"d3d0dba6",{"memory":2,"view":1,"message":1,"progress":2},"1.3.1.0","8be8d5b9"]');
INSERT INTO public.memtools_jobs VALUES ('ann', 'expire-records', '', 1800001000, 1, '');
INSERT INTO public.memtools_jobs VALUES ('ann', 'expire-session', 'brief', 1800001000, 1, '');
INSERT INTO public.memtools_jobs VALUES ('b:ob {記憶}0000', 'extract', 's', 1e+15, 1, '["",0.0,2,"UnusableReply: The chat model''s reply was not valid JSON.",0.0]');
INSERT INTO public.memtools_jobs VALUES ('ann', 'extract', 'queued', 1800000030, 1, '');
INSERT INTO public.memtools_jobs VALUES ('ann', 'index', 'queued', 1800000002, 1, '');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 1, 1, 'eb291daa8614c2987b', '0', 1709251200, NULL, '{"type":"human","content":"My parrot is called Kiwi","id":"parrot","$extract":1}', 0, NULL, NULL, 519991933, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 2, 2, 'eb291daa8614c2987b', '1', 1709251200, NULL, '{"type":"ai","content":"","id":"call","tool_calls":[{"name":"note","args":{"pet":"Kiwi"},"id":"c1","type":"tool_call"}],"$extract":1}', 0, NULL, NULL, 1715935135, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 3, 3, 'eb291daa8614c2987b', '2', 1709251200, NULL, '{"type":"tool","content":"col1\u0000col2","id":"result","tool_call_id":"c1","artifact":{"raw":"/w=="},"status":"error","$types":[[["artifact","raw"],"bytes"]],"$extract":1}', 0, NULL, NULL, 162881673, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 4, 4, 'eb291daa8614c2987b', '3', 1709251200, NULL, '{"type":"ai","content":"Noted \ud83d","id":"reply","$extract":1}', 0, NULL, NULL, 2127848304, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 6, 6, '57e48b1282cb2e04ac', '0', 1800000000, NULL, '{"type":"human","content":"more 0"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 7, 7, '57e48b1282cb2e04ac', '1', 1800000000, NULL, '{"type":"human","content":"more 1"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 8, 8, '57e48b1282cb2e04ac', '2', 1800000000, NULL, '{"type":"human","content":"more 2"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 9, 9, '57e48b1282cb2e04ac', '3', 1800000000, NULL, '{"type":"human","content":"more 3"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 10, 10, '57e48b1282cb2e04ac', '4', 1800000000, NULL, '{"type":"human","content":"more 4"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 11, 11, '57e48b1282cb2e04ac', '5', 1800000000, NULL, '{"type":"human","content":"more 5"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 12, 12, '57e48b1282cb2e04ac', '6', 1800000000, NULL, '{"type":"human","content":"more 6"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 13, 13, '57e48b1282cb2e04ac', '7', 1800000000, NULL, '{"type":"human","content":"more 7"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 14, 14, '57e48b1282cb2e04ac', '8', 1800000000, NULL, '{"type":"human","content":"more 8"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 15, 15, '57e48b1282cb2e04ac', '9', 1800000000, NULL, '{"type":"human","content":"more 9"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 16, 16, '57e48b1282cb2e04ac', '10', 1800000000, NULL, '{"type":"human","content":"more 10"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 17, 17, '57e48b1282cb2e04ac', '11', 1800000000, NULL, '{"type":"human","content":"more 11"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 18, 18, '57e48b1282cb2e04ac', '12', 1800000000, NULL, '{"type":"human","content":"more 12"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 19, 19, '57e48b1282cb2e04ac', '13', 1800000000, NULL, '{"type":"human","content":"more 13"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 20, 20, '57e48b1282cb2e04ac', '14', 1800000000, NULL, '{"type":"human","content":"more 14"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 21, 21, '57e48b1282cb2e04ac', '15', 1800000000, NULL, '{"type":"human","content":"more 15"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 22, 22, '57e48b1282cb2e04ac', '16', 1800000000, NULL, '{"type":"human","content":"more 16"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 23, 23, '57e48b1282cb2e04ac', '17', 1800000000, NULL, '{"type":"human","content":"more 17"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 24, 24, '57e48b1282cb2e04ac', '18', 1800000000, NULL, '{"type":"human","content":"more 18"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 25, 25, '57e48b1282cb2e04ac', '19', 1800000000, NULL, '{"type":"human","content":"more 19"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 26, 26, '57e48b1282cb2e04ac', '20', 1800000000, NULL, '{"type":"human","content":"more 20"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 27, 27, '57e48b1282cb2e04ac', '21', 1800000000, NULL, '{"type":"human","content":"more 21"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 28, 28, '57e48b1282cb2e04ac', '22', 1800000000, NULL, '{"type":"human","content":"more 22"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 29, 29, '57e48b1282cb2e04ac', '23', 1800000000, NULL, '{"type":"human","content":"more 23"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'brief', 1, 1, 'a60bd58f621a6b5c6d', '0', 1800000000, 'b:ob {記憶}0000', '{"type":"human","content":"a visit"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('', 'group', 1, 1, 'bfa1d944c012626f34', '0', 1800000000, 'ann', '{"type":"human","content":"hello all"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>', 'group', 1, 1, 'ef737e7be3002c0d86', '0', 1800000000, 'ann', '{"type":"human","content":"hello acme"}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'pay', 1, 1, 'b7d60c6e7cc749042e', '0', 1709276400, NULL, '{"type":"human","$collection":"hr","content":"My salary is 91000","$extract":1}', 0, NULL, NULL, NULL, 7200, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'gym', 1, 1, '46d677d9ededf938f0', '0', 1800000000, NULL, '{"type":"human","content":"My locker code is OSPREY","$extract":1}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'again', 1, 1, 'c5271272b114a295ba', '0', 1800000000, NULL, '{"type":"human","content":"My locker code is OSPREY. The sauna opens early."}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'hike', 1, 1, 'cf2901029dd5d68979', '0', 1800000000, NULL, '{"type":"human","content":"Describe the route","id":"lc_64c2a042-236a-4024-850e-913456890a27"}', 0, NULL, NULL, 1651466604, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'hike', 2, 2, 'cf2901029dd5d68979', '1', 1800000000, NULL, '{"type":"ai","content":"","id":"lc_06331e53-9e54-4860-acd8-f733d0462065","tool_calls":[{"name":"weather","args":{},"id":"c1","type":"tool_call"}]}', 0, NULL, NULL, 1454175181, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'hike', 3, 3, 'cf2901029dd5d68979', '2', 1800000000, NULL, '{"type":"tool","content":"Hail by noon","name":"weather","id":"forecast","tool_call_id":"c1","status":"success"}', 0, NULL, NULL, 357448738, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'hike', 4, 4, 'cf2901029dd5d68979', '3', 1800000000, NULL, '{"type":"ai","content":"The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. The road climbs through the forest for a while. At the summit there is an observatory.","id":"route"}', 0, NULL, NULL, 23203900, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'home', 1, 1, 'e5a2d823ce4cf0a94e', '0', 1800000000, NULL, '{"type":"human","content":"I live in Oslo","id":"oslo","$extract":1}', 3, 0, 1, 7985937, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'home', 2, 2, 'e5a2d823ce4cf0a94e', '1', 1800000000, NULL, '{"type":"ai","content":"Noted.","id":"lc_d8ea8d40-588e-4241-8ec3-b968f25bda30","$extract":1}', 4, 0, 1, 392838163, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'home', 5, 5, '608076cc349d3d36ee', '0', 1800000000, NULL, '{"type":"human","content":"I live in Bergen","id":"bergen","$extract":1}', 0, NULL, NULL, 1300318432, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'home', 6, 6, '608076cc349d3d36ee', '1', 1800000000, NULL, '{"type":"ai","content":"Noted.","id":"lc_3d1fa4c0-7030-437b-b80e-3d8350347c89","$extract":1}', 0, NULL, NULL, 798740382, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('<acme>ann', 'home', 7, 7, '84639c6966fa9f1cd2', '3ed08fc8b42579e6ab', 1800000000, NULL, '{"type":"human","content":"Book a van","id":"ba9522bd-aef0-4ca0-9a94-9d8c4795da22","$extract":1}', 0, NULL, NULL, 1722801936, NULL, 2);
INSERT INTO public.memtools_messages VALUES ('b:ob {記憶}0000', 's', 1, 1, 'c6ba0c1e3834bd2008', '0', 1800000000, NULL, '{"type":"human","content":"this one will fail","$extract":1}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_messages VALUES ('ann', 'queued', 1, 1, 'dfdfe3f2eae3c3f613', '0', 1800000000, NULL, '{"type":"human","content":"I row on Sundays","$extract":1}', 0, NULL, NULL, NULL, NULL, 0);
INSERT INTO public.memtools_meta VALUES ('migration 2', '2');
INSERT INTO public.memtools_meta VALUES ('migration 3', '2');
INSERT INTO public.memtools_meta VALUES ('migration 4', '2');
INSERT INTO public.memtools_meta VALUES ('format', '2');
INSERT INTO public.memtools_records VALUES ('store', 'setting', 'views', 'profile', 1, NULL, '\x', '{"name":"profile","instructions":"Describe them.","group_by":["user"],"across_users":false,"schema":null,"refresh":"continuous","collection":null,"filter":null,"topics":null,"kind":null,"session_id":null,"max_age":null,"max_memories":300,"description":null,"enabled":true,"revision":"36d6b372"}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'setting', 'views', 'everyone', 2, NULL, '\x', '{"name":"everyone","instructions":"Summarise what these memories say, briefly and without adding anything.","group_by":[],"across_users":true,"schema":null,"refresh":"continuous","collection":null,"filter":null,"topics":null,"kind":null,"session_id":null,"max_age":null,"max_memories":300,"description":null,"enabled":true,"revision":"08229a36"}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'collection', '-', 'work', 1, NULL, '\x', '{"created_at":1800000000.0,"parent":null}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'collection', '-', 'old', 3, NULL, '\x', '{"created_at":1800000000.0,"parent":"work","archived":true}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'setting', 'embedding', 'embedding', 3, NULL, '\x', '["d3d0dba6","words",8,null,false]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'collection', '-', 'knowledge', 4, NULL, '\x', '{"created_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'version', 'knowledge', 'teav000000001', 6, NULL, '\x', '{"created_at":1800000000.0,"text":"Likes green tea","metadata":{"cups":2},"topics":["Food"],"sources":[{"document":"form.pdf","captured_at":1800000000.0}]}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', 'knowledge', 'tea', 7, NULL, '\xb34063ac28ba8589b2d7868e', '{"created_at":1800000000.0,"text":"Likes black tea","metadata":{"cups":2},"topics":["Food"],"sources":[{"document":"form.pdf","captured_at":1800000000.0}],"kind":"episodic","session_id":"pets","version":2,"updated_at":1800000000.0}', '[0,0,0,0.57735026,0,0,0.57735026,0.57735026]', NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', '', '1', 8, NULL, '\x', '[1,[5],2916801201,"54131eec"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', 'work', 'key', 9, 1800001000, '\xe3149d3f954f44279e3a973237a4dfe9f37bcc9ec28db9bcfe378d4e95259155c617202951fc1227ff19f02ce1961fcf61e99055a73eef63736e2255429836e0a824c5e9bd1e03bdd4b2dd8c', '{"created_at":1800000000.0,"text":"仓库的备用钥匙在前台"}', '[0,0,0,0,1,0,0,0]', NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'forgotten', '-', '9ecc73e52987b4e2', 12, NULL, '\x', '{"passages":[],"turns":[],"names":["bb5e296a5dbec5a8c3","7535bea867e7797798"]}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', '', '2', 13, NULL, '\x', '[2,[10],4097088634,"62012195"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'memory', 'knowledge', 'bike', 2, NULL, '\xd07c3d9b43beb7e8eb04bb18', '{"created_at":1800000000.0,"text":"Rides a bicycle"}', '[0.57735026,0,0.57735026,0,0,0,0.57735026,0]', NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'collection', '-', 'knowledge', 1, NULL, '\x', '{"created_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('', 'memory', 'knowledge', 'hours', 2, NULL, '\xa48370a470a11ab97d7c1d7b', '{"created_at":1800000000.0,"text":"Open from nine"}', '[0.57735026,0.57735026,0,0,0,0,0.57735026,0]', NULL);
INSERT INTO public.memtools_records VALUES ('', 'collection', '-', 'knowledge', 1, NULL, '\x', '{"created_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'graph-item', '.prefs.', '.theme', 14, NULL, '\x', '{"namespace":["prefs"],"key":"theme","value":{"dark":true},"created_at":1800000000.0,"updated_at":1800000000.0,"serial":2,"ttl":null,"fields":["$"]}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'graph-vector', '.prefs.', '0.theme', 15, NULL, '\x', '14', '[0,0,0,0,0,0.70710677,0,0.70710677]', NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'membership', 'guests', 'b:ob {記憶}0000', 16, NULL, '\x', '{}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'membership', 'ann', 'brief', 3, NULL, '\x', '{}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'membership', 'nobody', 'group', 17, NULL, '\x', '{}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>', 'memory', 'knowledge', 'refunds', 2, NULL, '\x58142c5b7b6edd37f8e130a69029a0e5', '{"created_at":1800000000.0,"text":"Refunds take 14 days"}', '[0,0.5,0.5,0.5,0,0,0.5,0]', NULL);
INSERT INTO public.memtools_records VALUES ('<acme>', 'collection', '-', 'knowledge', 1, NULL, '\x', '{"created_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'membership', 'nobody', 'group', 1, NULL, '\x', '{}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'graph-item', '.notes.', '.n', 2, NULL, '\x', '{"namespace":["notes"],"key":"n","value":{"text":"a bird of prey"},"created_at":1800000000.0,"updated_at":1800000000.0,"serial":3,"ttl":null,"fields":["$"]}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'graph-vector', '.notes.', '0.n', 3, NULL, '\x', '2', '[0,0,0.37796447,0.37796447,0,0,0.75592893,0.37796447]', NULL);
INSERT INTO public.memtools_records VALUES ('store', 'setting', 'terms', 'terms', 5, NULL, '\x', '["1.3.1.0",1800000000.0]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'progress', 'scrub', '-', 7, NULL, '\x', 'null', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'progress', 'index', 'again', 4, NULL, '\x', '["0.8368310592796473",1,0,"d3d0dba6"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'again', '000000000001', 5, NULL, '\x8dce53b8c07d061e9830157797e2ea3cebcc0bfbe66d453c38403b68a48370a42fde39be', '["0.8368310592796473",1,1,1800000000.0,null,1,8,0,48,1,0,1227205058]', NULL, '[0.51660156,0.51660156,0.25830078,0.51660156,0.25830078,0,0.25830078,0]');
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'progress', 'index', 'gym', 6, NULL, '\x', '["0.00866070893321469",1,0,"d3d0dba6"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'gym', '000000000001', 7, NULL, '\x8dce53b8c07d061e9830157797e2ea3cebcc0bfb', '["0.00866070893321469",1,1,1800000000.0,null,1,8,0,24,1,0,486854389]', NULL, '[0.3779297,0.7558594,0.3779297,0.3779297,0,0,0,0]');
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'progress', 'index', 'hike', 8, NULL, '\x', '["0.8569468696904492",4,0,"d3d0dba6"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'hike', '000000000001', 9, NULL, '\x3787bb6de66d453c8003d9a6', '["0.8569468696904492",1,1,1800000000.0,null,1,0,0,18,1,0,898348876]', NULL, '[0.57714844,0,0.57714844,0.57714844,0,0,0,0]');
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'hike', '000000000003', 10, NULL, '\x6ed3d04c7a5cf86642d2cb3f06e859f1', '["0.8569468696904492",3,3,1800000000.0,null,2,0,0,12,1,0,950649681]', NULL, '[0.81640625,0,0,0.40820312,0.40820312,0,0,0]');
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'hike', '000000000004', 11, NULL, '\xe66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0', '["0.8569468696904492",4,4,1800000000.0,null,0,0,0,767,2,0,653804324]', NULL, '[0,0.21826172,0.65478516,0.65478516,0.21826172,0,0,0.21826172]');
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'hike', '000000000004.01', 12, NULL, '\xe66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c0e66d453cb1c4c0950a57a95d3a4c54bae66d453cb4535da8f80975ef43beb7e8fd55d4c03cfd576ae66d453c15a3526796e92f5a97e2ea3c46043597ed5ef3a0', '["0.8569468696904492",4,4,1800000000.0,null,0,0,768,1478,2,0,1706651341]', NULL, '[0.015014648,0.21020508,0.66064453,0.6455078,0.21020508,0.015014648,0,0.24023438]');
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'progress', 'index', 'pay', 16, NULL, '\x', '["0.4677167080954516",1,0,"d3d0dba6"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'pay', '000000000001', 17, NULL, '\x8dce53b815aba48997e2ea3ce15170ff', '["0.4677167080954516",1,1,1709276400.0,null,1,8,0,18,1,0,1110602050,"hr"]', NULL, '[0,0.40820312,0.81640625,0.40820312,0,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'progress', 'index', 'brief', 18, NULL, '\x', '["0.18962459178301683",1,0,"d3d0dba6"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'progress', 'index', 'pets', 20, NULL, '\x', '["0.6720117575929463",29,1,"d3d0dba6"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'brief', '000000000001', 19, NULL, '\x43beb7e839e97e43', '["0.18962459178301683",1,1,1800000000.0,"b:ob {記憶}\u0000",1,0,0,7,1,0,844989245]', NULL, '[0,0,0.5,0,0,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000001', 21, NULL, '\x8dce53b8fbe4fc3d97e2ea3c3e2f8ecc7c6975de', '["0.6720117575929463",1,1,1709251200.0,null,1,8,0,24,1,0,1139783991]', NULL, '[0,0.89453125,0.89453125,0,0.89453125,0.89453125,0.89453125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000004', 22, NULL, '\x14fabdcf', '["0.6720117575929463",4,4,1709251200.0,null,0,0,0,7,1,0,3553721876]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000006', 23, NULL, '\x7cf2528b21dfdbf4', '["0.6720117575929463",6,6,1800000000.0,null,1,0,0,6,1,0,582821993]', NULL, '[0.70703125,0,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000007', 24, NULL, '\x7cf2528bb7efdc83', '["0.6720117575929463",7,7,1800000000.0,null,1,0,0,6,1,0,1438259455]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000008', 25, NULL, '\x7cf2528b0dbed51a', '["0.6720117575929463",8,8,1800000000.0,null,1,0,0,6,1,0,3434301765]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000009', 26, NULL, '\x7cf2528b9b8ed26d', '["0.6720117575929463",9,9,1800000000.0,null,1,0,0,6,1,0,3149167059]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000010', 27, NULL, '\x7cf2528b381bb6f3', '["0.6720117575929463",10,10,1800000000.0,null,1,0,0,6,1,0,634449008]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000011', 28, NULL, '\x7cf2528bae2bb184', '["0.6720117575929463",11,11,1800000000.0,null,1,0,0,6,1,0,1389878502]', NULL, '[0,0,0,0.70703125,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000012', 29, NULL, '\x7cf2528b147ab81d', '["0.6720117575929463",12,12,1800000000.0,null,1,0,0,6,1,0,3420360028]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000013', 30, NULL, '\x7cf2528b824abf6a', '["0.6720117575929463",13,13,1800000000.0,null,1,0,0,6,1,0,3168386506]', NULL, '[0,0.70703125,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000014', 31, NULL, '\x7cf2528b135700fa', '["0.6720117575929463",14,14,1800000000.0,null,1,0,0,6,1,0,744923227]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000015', 32, NULL, '\x7cf2528b8567078d', '["0.6720117575929463",15,15,1800000000.0,null,1,0,0,6,1,0,1533120717]', NULL, '[0.70703125,0,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000016', 33, NULL, '\x7cf2528be1255da1', '["0.6720117575929463",16,16,1800000000.0,null,1,0,0,7,1,0,3649866420]', NULL, '[0.70703125,0,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000017', 34, NULL, '\x7cf2528b77155ad6', '["0.6720117575929463",17,17,1800000000.0,null,1,0,0,7,1,0,2928392738]', NULL, '[0,0,0.70703125,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000018', 35, NULL, '\x7cf2528bcd44534f', '["0.6720117575929463",18,18,1800000000.0,null,1,0,0,7,1,0,931326872]', NULL, '[0,0,0,0.70703125,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000019', 36, NULL, '\x7cf2528b5b745438', '["0.6720117575929463",19,19,1800000000.0,null,1,0,0,7,1,0,1082514190]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000020', 37, NULL, '\x7cf2528bf8e130a6', '["0.6720117575929463",20,20,1800000000.0,null,1,0,0,7,1,0,3739307693]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000021', 38, NULL, '\x7cf2528b6ed137d1', '["0.6720117575929463",21,21,1800000000.0,null,1,0,0,7,1,0,2850455099]', NULL, '[0,0,0,0,0.70703125,0.70703125,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000022', 39, NULL, '\x7cf2528bd4803e48', '["0.6720117575929463",22,22,1800000000.0,null,1,0,0,7,1,0,820981633]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000023', 40, NULL, '\x7cf2528b42b0393f', '["0.6720117575929463",23,23,1800000000.0,null,1,0,0,7,1,0,1206394647]', NULL, '[0,0,0,0,0.70703125,0.70703125,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000024', 41, NULL, '\x7cf2528bd3ad86af', '["0.6720117575929463",24,24,1800000000.0,null,1,0,0,7,1,0,3612803718]', NULL, '[0,0,0,0,0.70703125,0.70703125,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000025', 42, NULL, '\x7cf2528b459d81d8', '["0.6720117575929463",25,25,1800000000.0,null,1,0,0,7,1,0,2689610256]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000026', 43, NULL, '\x7cf2528b2276708a', '["0.6720117575929463",26,26,1800000000.0,null,1,0,0,7,1,0,4070693239]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000027', 44, NULL, '\x7cf2528bb44677fd', '["0.6720117575929463",27,27,1800000000.0,null,1,0,0,7,1,0,2242308577]', NULL, '[0,0,0,0,0.70703125,0.70703125,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000028', 45, NULL, '\x7cf2528b0e177e64', '["0.6720117575929463",28,28,1800000000.0,null,1,0,0,7,1,0,481278043]', NULL, '[0,0.70703125,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000029', 46, NULL, '\x7cf2528b98277913', '["0.6720117575929463",29,29,1800000000.0,null,1,0,0,7,1,0,1806207181]', NULL, '[0,0,0,0.70703125,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'progress', 'extract', 'pets', 47, NULL, '\x', '["0.6720117575929463",29,1,""]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', 'knowledge', 'knowledge-1799077942141-0d0q9k', 48, NULL, '\x8dce53b8fbe4fc3d97e2ea3c3e2f8ecc7c6975de', '{"created_at":1709251200.0,"text":"My parrot is called Kiwi","session_id":"pets","drawn":1,"sources":[{"session":"pets","epoch":"0.6720117575929463","seqs":[1],"message_ids":["parrot"],"digests":["800f1d3384c8b1e78b"],"said_at":1709251200.0,"captured_at":1800000000.0}]}', '[0,0.4472136,0.4472136,0,0.4472136,0.4472136,0.4472136,0]', NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'collection', '-', 'knowledge', 19, NULL, '\x', '{"created_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'progress', 'extract', 'gym', 21, NULL, '\x', '["0.00866070893321469",1,0,""]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'progress', 'extract', 'pay', 23, NULL, '\x', '["0.4677167080954516",1,0,""]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('', 'view', 'profile', 'a36f9accd7d3753186', 3, NULL, '\x', '{"text":"<stored_facts>\n- [2027-01-15] Open from nine\n</stored_facts>","data":null,"sources":[["","knowledge","hours",1800000000.0]],"truncated":false,"fingerprint":"502e6bb4a8dacc7205","revision":"36d6b372","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>', 'view', 'profile', 'a36f9accd7d3753186', 3, NULL, '\x', '{"text":"<stored_facts>\n- [2027-01-15] Refunds take 14 days\n</stored_facts>","data":null,"sources":[["\u0001<acme\u0001>","knowledge","refunds",1800000000.0]],"truncated":false,"fingerprint":"0abc739400bcd72630","revision":"36d6b372","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'view', 'profile', 'a36f9accd7d3753186', 49, NULL, '\x', '{"text":"<stored_facts>\n- [2024-03-01] My parrot is called Kiwi\n- [2027-01-15] Likes black tea\n- [2027-01-15] 仓库的备用钥匙在前台\n</stored_facts>","data":null,"sources":[["ann","knowledge","knowledge-1799077942141-0d0q9k",1709251200.0],["ann","knowledge","tea",1800000000.0],["ann","work","key",1800000000.0]],"truncated":false,"fingerprint":"d0c1f60127e8708ff8","revision":"36d6b372","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'view', 'profile', 'a36f9accd7d3753186', 4, NULL, '\x', '{"text":"<stored_facts>\n- [2027-01-15] Rides a bicycle\n</stored_facts>","data":null,"sources":[["b:ob {記憶}\u00010000","knowledge","bike",1800000000.0]],"truncated":false,"fingerprint":"db2f155f8d3d98093e","revision":"36d6b372","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'view', 'everyone', 'a36f9accd7d3753186', 8, NULL, '\x', '{"text":"<stored_facts>\n- [2024-03-01] My parrot is called Kiwi\n- [2027-01-15] Likes black tea\n- [2027-01-15] 仓库的备用钥匙在前台\n- [2027-01-15] Rides a bicycle\n</stored_facts>","data":null,"sources":[["ann","knowledge","knowledge-1799077942141-0d0q9k",1709251200.0],["ann","knowledge","tea",1800000000.0],["ann","work","key",1800000000.0],["b:ob {記憶}\u00010000","knowledge","bike",1800000000.0]],"truncated":false,"fingerprint":"c8a55a623393aa2514","revision":"08229a36","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'forgotten', '-', 'e39f6ec5f82c61d9', 26, NULL, '\x', '{"passages":[["gym","0.00866070893321469",1,24,[[0,24]]],["again","0.8368310592796473",1,48,[[0,25]]]],"turns":[],"keywords":[[0,[[3,9],[10,14],[18,24]]],[1,[[3,9],[10,14],[18,24]]]],"names":["f0fde4067b730bd882","b0b8078c1e2ab2dd27"]}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'memory', '', '1', 28, NULL, '\x', '[1,[22],2415450883,"e36907f8"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'aside', 'knowledge', 'knowledge-1799077942165-0fp3h8', 30, NULL, '\x', '[{"created_at":1800000000.0,"text":"I live in Oslo","session_id":"home","drawn":1,"sources":[{"session":"home","epoch":"0.43693914622015084","seqs":[1],"message_ids":["oslo"],"digests":["e3cbbb4315dea69677"],"said_at":1800000000.0,"captured_at":1800000000.0}]}]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'memory', '', '2', 31, NULL, '\x', '[2,[20],2331316405,"40046033"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'setting', 'embedding', 'scale', 9, NULL, '\x', '["d3d0dba6",[0.0566,0.8072]]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>store', 'progress', 'scrub', '-', 6, NULL, '\x', 'null', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', '', '1', 34, NULL, '\x', '[1,[14,15],644032539,"b1de39f8"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'progress', 'index', 'home', 35, NULL, '\x', '["0.43693914622015084",8,0,"d3d0dba6"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'home', '000000000005', 36, NULL, '\x71366ce6af2c0f534e8eec5fc091029b', '["0.43693914622015084",5,5,1800000000.0,null,1,8,0,16,1,0,3665799447]', NULL, '[0,0.5,0.5,0.5,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'message', 'home', '000000000006', 37, NULL, '\x14fabdcf', '["0.43693914622015084",6,6,1800000000.0,null,0,0,0,6,1,0,2194154315]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'progress', 'index', 's', 5, NULL, '\x', '["0.19856683816404863",1,0,"d3d0dba6"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'message', 's', '000000000001', 6, NULL, '\x2782eefef1866c7a4ebee61d492b2786', '["0.19856683816404863",1,1,1800000000.0,null,1,0,0,18,1,0,2257285501]', NULL, '[0.5,0.5,0,0,0,0.5,0,0.5]');
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'progress', 'extract', 'home', 38, NULL, '\x', '["0.43693914622015084",8,0,""]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'memory', 'knowledge', 'knowledge-1799077942273-0g39ny', 39, NULL, '\x71366ce6af2c0f534e8eec5fc091029b', '{"created_at":1800000000.0,"text":"I live in Bergen","session_id":"home","drawn":1,"sources":[{"session":"home","epoch":"0.43693914622015084","seqs":[5],"message_ids":["bergen"],"digests":["7507ef5cfa115db56f"],"said_at":1800000000.0,"captured_at":1800000000.0}]}', '[0,0.5,0.5,0.5,0.5,0,0,0]', NULL);
INSERT INTO public.memtools_records VALUES ('<acme>store', 'view', 'everyone', 'a36f9accd7d3753186', 7, NULL, '\x', '{"text":"<stored_facts>\n- [2027-01-15] I live in Bergen\n</stored_facts>","data":null,"sources":[["\u0001<acme\u0001>ann","knowledge","knowledge-1799077942273-0g39ny",1800000000.0]],"truncated":false,"fingerprint":"b79dd6827722327a5d","revision":"08229a36","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('<acme>ann', 'view', 'profile', 'a36f9accd7d3753186', 40, NULL, '\x', '{"text":"<stored_facts>\n- [2027-01-15] I live in Bergen\n</stored_facts>","data":null,"sources":[["\u0001<acme\u0001>ann","knowledge","knowledge-1799077942273-0g39ny",1800000000.0]],"truncated":false,"fingerprint":"b79dd6827722327a5d","revision":"36d6b372","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('ann', 'pets', '0.6720117575929463', 29, 25, 1, 1800000000, 1800000000, NULL, '["They spoke of a parrot.",[28,28]]', NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('ann', 'brief', '0.18962459178301683', 1, 1, 0, 1800000000, 1800000000, 1800001000, NULL, 1000, NULL);
INSERT INTO public.memtools_sessions VALUES ('', 'group', '0.18401165472952208', 1, 1, 0, 1800000000, 1800000000, NULL, NULL, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('<acme>', 'group', '0.16472470818337914', 1, 1, 0, 1800000000, 1800000000, NULL, NULL, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('<acme>ann', 'pay', '0.4677167080954516', 1, 1, 0, 1800000000, 1800000000, NULL, NULL, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('<acme>ann', 'gym', '0.00866070893321469', 1, 1, 0, 1800000000, 1800000000, NULL, NULL, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('<acme>ann', 'again', '0.8368310592796473', 1, 1, 0, 1800000000, 1800000000, NULL, NULL, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('<acme>ann', 'hike', '0.8569468696904492', 4, 1, 0, 1800000000, 1800000000, NULL, NULL, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('<acme>ann', 'home', '0.43693914622015084', 8, 2, 1, 1800000000, 1800000000, NULL, NULL, NULL, '{"metadata":{"pinned":true},"title":"Moving house"}');
INSERT INTO public.memtools_sessions VALUES ('b:ob {記憶}0000', 's', '0.19856683816404863', 1, 1, 0, 1800000000, 1800000000, NULL, NULL, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('ann', 'queued', '0.6869835635231698', 1, 1, 0, 1800000000, 1800000000, NULL, NULL, NULL, NULL);
ALTER TABLE ONLY public.memtools_heads
    ADD CONSTRAINT memtools_heads_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.memtools_jobs
    ADD CONSTRAINT memtools_jobs_pkey PRIMARY KEY (user_id, kind, key);
ALTER TABLE ONLY public.memtools_messages
    ADD CONSTRAINT memtools_messages_pkey PRIMARY KEY (user_id, session_id, seq);
ALTER TABLE ONLY public.memtools_meta
    ADD CONSTRAINT memtools_meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.memtools_records
    ADD CONSTRAINT memtools_records_pkey PRIMARY KEY (user_id, space, collection, id);
ALTER TABLE ONLY public.memtools_sessions
    ADD CONSTRAINT memtools_sessions_pkey PRIMARY KEY (user_id, session_id);
CREATE INDEX memtools_jobs_by_due ON public.memtools_jobs USING btree (kind, due_at) WHERE (due_at < ('1000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000'::numeric)::double precision);
CREATE INDEX memtools_messages_by_aside ON public.memtools_messages USING btree (user_id, session_id, aside) WHERE (aside IS NOT NULL);
CREATE INDEX memtools_messages_by_id_hash ON public.memtools_messages USING btree (user_id, session_id, id_hash) WHERE (id_hash IS NOT NULL);
CREATE INDEX memtools_messages_by_revised ON public.memtools_messages USING btree (user_id, session_id, revised) WHERE (revised > 0);
CREATE UNIQUE INDEX memtools_messages_by_turn ON public.memtools_messages USING btree (user_id, session_id, turn_id, key) WHERE (turn_id <> ''::text);
CREATE INDEX memtools_records_by_expiry ON public.memtools_records USING btree (user_id, expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX memtools_records_by_rev ON public.memtools_records USING btree (user_id, space, rev) WHERE (rev <> 0);
CREATE INDEX memtools_sessions_by_time ON public.memtools_sessions USING btree (user_id, updated_at, session_id) WHERE (last_seq >= 0);
